"""From typed tables and raw rows to the numbers that learners see."""
