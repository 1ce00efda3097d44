"""How a model is made from rows in memory. Nothing here touches the lake."""
