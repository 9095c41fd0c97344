"""Tables as programs and spreadsheets save them."""
