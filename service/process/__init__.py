"""What each of our processes needs: its set-up, log and limits, and the key on its disk."""
