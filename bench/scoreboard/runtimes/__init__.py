"""What every table needs in order to run a peer at its best."""
