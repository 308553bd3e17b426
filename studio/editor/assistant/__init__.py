"""The Assistant: asks for a change, shows it as a proposal, and applies what is accepted."""
