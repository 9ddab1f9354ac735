"""What is known of each GPU architecture, and the ceilings of one card."""
