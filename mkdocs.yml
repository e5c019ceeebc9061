site_name: sktime-xrocket
site_dir: build/docs
strict: true
use_directory_urls: false
exclude_docs: "*.py"
theme:
  name: readthedocs
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - tutorial.md
  - how-it-works.md
  - Guides:
      - input.md
      - models.md
      - explanations.md
      - recordings.md
      - forecasting.md
      - torch.md
      - large-data.md
  - Reference:
      - features.md
      - api.md
      - benchmarks.md
      - development.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options:
              warn_missing_types: false
              warn_unknown_params: false
            docstring_section_style: list
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
            filters: ["!^_", "!^(get_test_params|get_config|extra_repr|[gs]et_extra_state|outlook|from_plan)$"]
