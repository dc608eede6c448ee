"""A flow that fans out over a list, and adds up what the branches give."""

from metaflow import FlowSpec, Parameter, schedule, step


@schedule(cron="0 3 1 1 *", timezone="Europe/Berlin")
class Squares(FlowSpec):
    up_to = Parameter("up_to", type=int, default=1)

    @step
    def start(self) -> None:
        self.numbers = list(range(1, self.up_to + 1))
        self.next(self.square, foreach="numbers")

    @step
    def square(self) -> None:
        self.result = self.input**2
        self.next(self.join)

    @step
    def join(self, inputs: list["Squares"]) -> None:
        self.total = sum(branch.result for branch in inputs)
        self.next(self.end)

    @step
    def end(self) -> None:
        print(f"the sum of the squares is {self.total}")


if __name__ == "__main__":
    Squares()
