package race

// PassWithBudget lets tests run out of work at any point, and quickly.
var PassWithBudget = newPass
