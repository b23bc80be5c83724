"""What every service that answers HTTP shares."""
