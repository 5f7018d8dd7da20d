"""The built-in adapters: one module or folder for each library. ``core_plugin`` lists them."""
