# Runs a registry from a fork of quadrat, and publishes its site on GitHub Pages.
# Copy it to .github/workflows/, and set the source of Pages to "GitHub Actions".
name: Registry

on:
  schedule:
    - cron: "10 2 * * *"
    - cron: "40 * * * *"
  workflow_dispatch:

concurrency: registry

env:
  QUADRAT: target/release/quadrat
  QUADRAT_CONFIG: config/public.json
  QUADRAT_DATA: output/registry
  JOB: ${{ github.event.schedule == '40 * * * *' && 'hourly' || 'daily' }}

jobs:
  registry:
    runs-on: ubuntu-24.04
    timeout-minutes: 350
    permissions:
      contents: write
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - uses: actions/checkout@v4

      - uses: actions/cache@v4
        id: program
        with:
          path: target/release/quadrat
          key: quadrat-${{ hashFiles('Cargo.lock', 'engine/src/**', 'rules/**') }}
      - if: steps.program.outputs.cache-hit != 'true'
        run: cargo build --release --locked

      # The catalog and the status history cannot be rebuilt, so they are saved on a branch.
      - name: Fetch the history
        run: |
          branch=$(git ls-remote --heads origin registry)
          if [ -n "$branch" ]; then
            git fetch --depth 1 origin registry
            git worktree add -B registry "$QUADRAT_DATA" FETCH_HEAD
          else
            git worktree add --orphan -b registry "$QUADRAT_DATA"
          fi

      # The index may be too large for a branch. It is cached, and losing it costs one day's list of changes.
      - uses: actions/cache/restore@v4
        with:
          path: &index |
            output/registry/index.trig
            output/registry/index.summary.json
            output/registry/site/changes.md
          key: index-${{ github.run_id }}
          restore-keys: index-

      - run: sh deploy/jobs.sh "$JOB"

      - name: Save the history
        if: ${{ !cancelled() && hashFiles('output/registry/status.ttl') != '' }}
        working-directory: output/registry
        run: |
          git add -- *.ttl
          git diff --cached --quiet ||
            git -c user.name=quadrat -c user.email=quadrat@invalid commit -m "Record the $JOB job"
          git push origin registry

      - if: env.JOB == 'daily'
        uses: actions/cache/save@v4
        with:
          path: *index
          key: index-${{ github.run_id }}

      - uses: actions/upload-pages-artifact@v3
        with:
          path: output/registry/site
      - uses: actions/deploy-pages@v4
        id: pages
