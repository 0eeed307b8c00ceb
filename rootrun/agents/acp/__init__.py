"""Any Agent Client Protocol agent. It shares sessions, metering and retries with the CLIs in agents/clis."""
