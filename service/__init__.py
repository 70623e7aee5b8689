"""The service around the learners: HTTP, jobs and storage."""
