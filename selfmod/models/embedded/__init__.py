"""An open model that selfmod downloads and runs itself. Read `model` first."""
