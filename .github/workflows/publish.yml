name: Test and publish the book

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: book-${{ github.ref }}
  cancel-in-progress: true

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      # The repository variable EDITION names a tag to publish in place of main.
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event_name != 'pull_request' && vars.EDITION || '' }}
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Test
        run: bash .ci/run
      - name: Build the site, the slides and the PDF for this repository and commit
        run: |
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends texlive-xetex texlive-latex-extra \
            texlive-fonts-recommended latexmk fonts-texgyre fonts-freefont-otf fonts-dejavu-core
          # Pages built for the tests do not know the address. The executed cells are kept.
          rm -r _build/html
          BOOK_EDITION="$GITHUB_REPOSITORY@$(git rev-parse HEAD)" make pdf
      - uses: actions/upload-artifact@v4
        with:
          name: site
          path: _build/html

  publish:
    if: github.event_name != 'pull_request' && github.ref == 'refs/heads/main'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: site
      # A branch, and not a Pages artifact, because Colab opens notebooks only from a branch.
      - name: Replace the gh-pages branch
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          touch .nojekyll
          git init --quiet --initial-branch gh-pages
          git add --all
          git -c user.name="$GITHUB_ACTOR" -c user.email="$GITHUB_ACTOR@users.noreply.github.com" \
            commit --quiet --message "Publish the book"
          gh auth setup-git
          git push --force "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git" gh-pages
