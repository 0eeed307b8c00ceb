"""Model APIs: vendor-neutral messages, one adapter for each protocol, and prices."""
