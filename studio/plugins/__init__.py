"""The built-in types. Each package uses only `studio.sdk`, as a plugin of yours would."""
