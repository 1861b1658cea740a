title: Content and Motion
author: the Content and Motion authors
copyright: "2026"
only_build_toc_files: true
exclude_patterns: [".*", venv, _build, build, runs, tests, _scratch, README.md, book/assignments/source, "**.ipynb_checkpoints"]

execute:
  execute_notebooks: "off" # outputs are saved in the notebooks, and checked by nbval

parse:
  myst_enable_extensions: [colon_fence, dollarmath]

sphinx:
  extra_extensions: [sphinx-mathjax-offline, sphinx.ext.autodoc, sphinx.ext.napoleon, sphinx.ext.viewcode]
  local_extensions:
    captions: tools
    colab: tools
    filmed: tools
    lookup: tools
    phone: tools
    playground: tools
    quiet: tools
  config:
    autodoc_member_order: bysource
    autodoc_typehints: none
    html_context: {default_mode: auto} # the reader's own choice of light or dark
    html_css_files: [book.css]
    html_favicon: book/_static/icon.svg
    html_js_files: [book.js]
    html_static_path: [book/_static]
    myst_heading_anchors: 3
    napoleon_use_ivar: true
    # Serve nothing from a CDN, and prefer an animation's HTML form to its still.
    nb_ipywidgets_js: {}
    nb_mime_priority_overrides: [[html, text/html, 5]]
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    nb_merge_streams: true
    nb_render_markdown_format: myst
