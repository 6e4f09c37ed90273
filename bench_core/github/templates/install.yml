      - uses: actions/setup-python@v7
        with:
          python-version: "<< plan.python >>"
      <% if plan.install %>
      - name: Install the project
        <% if plan.folder != "." %>
        working-directory: << plan.folder | quoted >>
        <% endif %>
        run: |
          << plan.script | trim | indent(10, blank=true) >>
      <% endif %>
