"""What all routes share, and the application that holds them."""
