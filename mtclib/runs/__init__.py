"""Run folders, saved models, and what the trainer calls to watch, resume and share its work."""
