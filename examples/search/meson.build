# There is nothing to build. Run it with: meson devenv -C _build ../examples/search/search.py
search_example_dir = meson.current_source_dir()
