"""Programs in Markdown and Go, which a model changes by retyping. Read `interface` first."""
