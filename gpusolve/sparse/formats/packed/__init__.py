"""Forms that only a GPU has. Each reads fewer bytes than CSR or plain diagonals do."""
