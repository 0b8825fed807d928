"""What a job asks for, in no scheduler's words, and what each scheduler's dialect must do with it."""
