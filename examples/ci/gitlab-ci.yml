# Add to .gitlab-ci.yml. Cells appear in the merge request's test report.
reprogate:
  image: python:3.11
  script:
    - pip install -r requirements.txt
    # A venv of its own leaves your pins as they are. Name your copy of reprogate, and a commit of it.
    - python -m venv /opt/reprogate
    - /opt/reprogate/bin/pip install git+https://example.com/OWNER/reprogate@COMMIT
    - /opt/reprogate/bin/reprogate run --python python --json reports/results.json --junit reports/junit.xml --html reports/index.html
  artifacts:
    when: always
    paths: [reports/]
    reports:
      junit: reports/junit.xml
