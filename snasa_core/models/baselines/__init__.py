"""The systems that the two papers compare with, and SS-LSTM. No other kind imports them."""
