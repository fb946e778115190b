"""The policy, and questions awaiting an answer."""
