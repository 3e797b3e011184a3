site_name: overparam_physics
site_description: Double descent, and the physics that may explain it, on JAX
use_directory_urls: false  # so that the built pages also open from disk

nav:
  - Home: index.md
  - getting-started.md
  - Double descent:
      - capacity-sweep.md
      - your-problem.md
      - equations.md
      - analysis.md
      - long-sweeps.md
      - deepxde.md
  - Physics:
      - langevin.md
      - kinetics.md
      - gan.md
      - predator-prey.md
      - flatness.md
  - Findings:
      - Paper 1: paper-1.md
      - Paper 2: paper-2.md
      - temperature-study.md
  - API reference:
      - Conventions: api.md  # docs/hooks.py adds a page for each namespace
  - performance.md
  - limits.md
  - store-format.md
  - contributing.md

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, toc.follow]
  palette:
    primary: blue grey
extra_css: [style.css]

hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
watch: [src]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.arithmatex:
      generic: true
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_options:  # arguments that belong together share a line: `width, depth: ...`
              warn_missing_types: false
              warn_unknown_params: false
            docstring_section_style: list
            filters: ["!^_", "^__call__$"]
            inherited_members: true
            line_length: 80
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            signature_crossrefs: true
