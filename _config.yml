title: Training with Curvature in the Complex Plane
author: The cvbook authors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [".*", "**/.*", _build]

execute:
  execute_notebooks: "off"

bibtex_bibfiles:
  - chapters/references.bib

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath]

launch_buttons:
  notebook_interface: ""

sphinx:
  recursive_update: true
  extra_extensions:
    - sphinx.ext.autodoc
    - sphinx.ext.napoleon
    - sphinx_exercise
    - sphinx_proof
    - cvbook.publish.sphinx_glue
  config:
    autodoc_member_order: bysource
    autodoc_typehints: none
    autodoc_preserve_defaults: true
    bibtex_reference_style: author_year
    bibtex_default_style: plain
    html_context: {default_mode: auto}
    html_show_sourcelink: false
    html_theme_options:
      navbar_persistent: []
      home_page_in_toc: true
      search_bar_text: Search the book
    myst_heading_anchors: 3
    napoleon_use_ivar: true
    nb_code_prompt_hide: Hide the code
    nb_code_prompt_show: Show the code
    nb_ipywidgets_js: {}
    numfig_format: {figure: Figure %s}
    nitpick_ignore_regex: [["py:.*", "(?!cvbook).*"]]  # the types of other packages
    strip_signature_backslash: true  # or Napoleon drops the underscore of weights_
    nb_mime_priority_overrides: [[html, text/html, 5]]
