root: true
extends: eslint:recommended
parserOptions: {ecmaVersion: 2020}
rules:
  # Scripts share their top-level names; tsc checks those.
  no-undef: off
  no-unused-vars: [error, {vars: local}]
  eqeqeq: error
  max-len: [error, 100]
  no-eval: error
  no-var: error
  prefer-const: error
  semi: error
  # Text from a recording must never be parsed as markup.
  no-restricted-properties:
    - error
    - property: innerHTML
    - property: outerHTML
    - property: insertAdjacentHTML
    - {object: document, property: write}
