"""What a station publishes: the one definition of each message, and how a subscriber reads them."""
