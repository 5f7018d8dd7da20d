"""What the adapters share to follow rows: none of it knows one library from another."""
