# Save as .github/workflows/reprogate.yml. The report appears on the job's page, and on the pull request.
name: reprogate
on: [push, pull_request]
permissions:
  contents: read
  pull-requests: write  # for the comment
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install -r requirements.txt
      # Name the repository that holds your copy of reprogate, and a commit of it.
      - uses: OWNER/reprogate@COMMIT
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: reprogate
          path: reports/
