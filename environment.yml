name: smlab
channels:
  - conda-forge
dependencies:
  - python=3.15
  - pip
  # From PyPI, as conda-forge lacks some of these for Python 3.15. Versions are in pyproject.toml.
  - pip:
      - -e .[test]
      - jupyterlab
      - ipywidgets
      - numpy
      - scipy
      - scikit-learn
      - matplotlib
      - librosa
      - pytest
