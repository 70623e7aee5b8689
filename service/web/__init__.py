"""What all routes share: errors, paging, request bodies and the guard at the door."""
