site_name: cajole
site_description: Stress tests for markets and games played by learning agents.
use_directory_urls: false  # so that the site can be read from a folder, with no server
exclude_docs: "*.py"

theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from another host

extra_css: [style.css]

hooks:
  - docs/generated_pages.py

markdown_extensions:
  - pymdownx.superfences  # reads the titles of code blocks

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: google
            docstring_section_style: list
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            merge_init_into_class: true
            members_order: source
            # What results, detectors and auctions have from bases that are not public.
            inherited_members: [text, to_json, data, save, alarm, result, bids, outcome]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start: [index.md, tutorial.md, audit.md, commands.md]
  - State your game: [scenario.md, markets.md, auctions.md, payoff-tables.md, learners.md, table-files.md]
  - Go further: [detection.md, sweeps.md, how-to/bring-your-own.md, how-to/live-agents.md]
  - Look up: [api.md, theory.md, limits.md]
  - The project: [benchmarks.md, architecture.md, CHANGELOG.md]
