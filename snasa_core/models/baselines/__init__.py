"""SS-LSTM, and the systems that the two papers compare with. No other kind imports them."""
