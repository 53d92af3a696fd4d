site_name: cajole
site_description: Stress tests for markets and games played by learning agents.
use_directory_urls: false  # so that the site can be read from a folder, with no server
exclude_docs: "*.py"

theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from another host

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
            show_signature_annotations: true
            show_source: false
            merge_init_into_class: true
            members_order: source

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - index.md
  - api.md
  - architecture.md
  - auctions.md
  - benchmarks.md
  - commands.md
  - deception-scenario.md
  - detection.md
  - figures.md
  - finite-games.md
  - how-to/auction-designer.md
  - how-to/bring-your-own.md
  - how-to/competition-economist.md
  - how-to/control-researcher.md
  - how-to/game-theorist.md
  - how-to/live-agents.md
  - how-to/market-monitor.md
  - learners.md
  - limits.md
  - markets.md
  - mechanisms.md
  - payments-scenario.md
  - sweeps.md
  - tables.md
  - theory/deception.md
  - theory/payments.md
  - tutorial.md
  - CHANGELOG.md
