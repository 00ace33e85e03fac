"""All that imports the anthropic SDK, which takes seconds to load."""
