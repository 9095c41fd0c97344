"""Serial numbers: those that the tools found, held against repairs and packing lists."""
