"""Arrays in, decisions out. Nothing here touches files, the network or torch."""
