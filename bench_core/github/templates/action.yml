      - uses: << plan.action >>
        with:
          <% if plan.folder != "." %>
          working-directory: << plan.folder | quoted >>
          <% endif %>
