"""A folder of Markdown as the memory of a chat. Read `assistant` first."""
