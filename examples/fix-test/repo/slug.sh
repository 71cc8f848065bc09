# Turns a title into the last part of a URL.
slug() {
  echo "$1" | tr 'A-Z' 'a-z' | sed 's/ /-/'
}
