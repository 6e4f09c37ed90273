      - uses: actions/setup-python@v7
        with:
          python-version: "<< plan.python >>"
      - name: Install the project
        <% if plan.folder != "." %>
        working-directory: << plan.folder | quoted >>
        <% endif %>
        run: |
          << plan.install | trim | indent(10, blank=true) >>
