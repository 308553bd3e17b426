"""Plugins that come with the product. Each is loaded through the `studio.plugins` entry point, as yours would be."""
