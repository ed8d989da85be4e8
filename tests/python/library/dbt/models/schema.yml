version: 2
sources:
  - name: raw
    tables:
      - name: members
      - name: loans
models:
  - name: debts
    description: What each reader owes
    config:
      meta:
        owner: front-desk
    columns:
      - name: id
        description: The reader
        data_tests: [unique]
      - name: name
        data_tests:
          - not_null:
              config:
                severity: warn
exposures:
  - name: reminders
    type: application
    owner:
      name: front-desk
    depends_on: ["ref('debts')"]
