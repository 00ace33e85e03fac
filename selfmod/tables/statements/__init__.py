"""Bank, card and wallet statements. Read `adapter` first."""
