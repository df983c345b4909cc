"""What each view shows, as plain shapes. The canvas and the figure writer only draw them."""
