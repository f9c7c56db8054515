"""Read prompts. Every prompt goes one way, for races, benchmarks and training alike:

    file -> records -> fields -> messages -> checked prompt -> ids

1. `formats` parses a file into records. A record is one row, line or item, as the file stores it.
2. `records` finds the field of a record that holds its prompt, and the fields beside that one.
3. `messages` makes a conversation of those fields, in the form that chat templates read.
4. `checking` refuses a conversation that no model could answer, and returns the `Prompt`.
5. `Model.encoded`, outside this package, makes the ids. `plan_race` and `plan_experiment` call it once for each
   prompt, and from there on lanes see only ids.

A step never imports a later one, and tests/prompts/test_direction.py holds the modules to that. There are two entries.
`files` takes a file through steps 1 to 4. `checking.checked_prompt` takes a value that a program or the page gives,
which is a record already, through steps 2 to 4.

The prompts that ship with the project need no reading. `classroom` generates them, and `wording` words the benchmarks'.
"""
