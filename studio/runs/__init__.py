"""Starts, resumes and follows runs, for every interface alike."""
