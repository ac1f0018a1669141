# The server only. repo2docker cannot build on Python 3.15, so postBuild adds the lessons' kernel.
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pip:
      - jupyterlab>=4.7
      - notebook>=7.7  # the base image's release holds JupyterLab at 4.4
      # The widgets' front ends are served from here, and must match the kernel's.
      - anywidget>=0.11
      - ipywidgets>=8.1.9
      - voila>=0.5.13
