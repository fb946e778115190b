"""What is sent with a prompt: mentions, attachments, summaries and schemas."""
