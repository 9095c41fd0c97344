# The formatter leaves a line of text or inline elements as long as it finds it.
- rule:
    name: R001
    message: Line is longer than 120 characters.
    flags: re.M
    patterns:
      - ^.{121,}$
