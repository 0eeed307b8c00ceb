"""Models at the wire: neutral messages, one adapter per protocol, and prices."""
