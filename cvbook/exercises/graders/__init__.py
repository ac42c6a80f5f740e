"""One module a chapter, with one function an exercise. Each raises WrongAnswer, or returns."""
